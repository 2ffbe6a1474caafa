"""An SMTP server for the tests of email. Usage: mail_server.py PORT plain|starttls|tls [PASSWORD [MECHANISM]]

It appends each login and each message to mail.jsonl. Words in an address or a message make it refuse that.
"""

import asyncio
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

port, mode, *login = sys.argv[1:]


def log(entry):
    with open("mail.jsonl", "a") as file:
        file.write(json.dumps(entry) + "\n")


def authenticate(server, session, envelope, mechanism, credentials):
    log({"login": credentials.login.decode(), "mechanism": mechanism})
    return AuthResult(success=credentials.password.decode() == login[0], handled=False)


class Handler:
    def __init__(self):
        self.deferred_count = 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("unknown@"):
            return "550 no such user"
        if address.startswith("full@"):
            return "452 mailbox full"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        body = message.get_content()
        reply = "250 OK"
        if "SPAM" in body:
            reply = "554 looks like spam"
        elif "DEFER" in body and self.deferred_count < 2:
            self.deferred_count += 1
            reply = "451 try again later"

        log(
            {
                "reply": reply[:3],
                "is_encrypted": server.transport.get_extra_info("ssl_object") is not None,
                "recipients": envelope.rcpt_tos,
                "headers": dict(message.items()),
                "body": body,
            }
        )
        return reply


async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem")
    handler = Handler()

    def protocol():
        return SMTP(
            handler,
            hostname="localhost",
            tls_context=context if mode == "starttls" else None,
            authenticator=authenticate,
            auth_required=bool(login),
            auth_require_tls=False,
            auth_exclude_mechanism={"PLAIN", "LOGIN"} - set(login[1:]) if login[1:] else None,
        )

    loop = asyncio.get_running_loop()
    server = await loop.create_server(protocol, "127.0.0.1", int(port), ssl=context if mode == "tls" else None)
    await server.serve_forever()


asyncio.run(main())
