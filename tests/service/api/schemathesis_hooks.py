"""Keeps the server on loopback, by putting the test's own site in place of every URL that schemathesis makes up."""

import os

import schemathesis


def on_own_site(value):
    return os.environ["SITE"] if isinstance(value, str) and value else value


@schemathesis.hook
def before_call(_context, case, _arguments):
    body = case.body
    if isinstance(body, dict) and "url" in body:
        body["url"] = on_own_site(body["url"])
    if isinstance(body, dict) and isinstance(body.get("urls"), list):
        body["urls"] = [on_own_site(url) for url in body["urls"]]
