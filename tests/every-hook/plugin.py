"""A plugin for the tests that has every hook. plugin.js says what each does."""

from scrape import config
from scrape_hooks import hook
from scrape_values import from_base64, hmac_sha256, parse_date, parse_number, parse_price, sha256, to_base64


@hook
def start(out):
    out.follow(config()["url"], body="é", headers={"X-Own": "own"})


@hook
def prepare(request):
    own = request.headers.get("x-own", "-")
    seen = f"{request.method} {own} {to_base64(sha256(request.body))} {request.now[:2]}"
    return {"X-Signed": hmac_sha256(from_base64("SmVmZQ"), request.url).hex(), "X-Seen": seen}


@hook
def judge(page):
    return {"wait": "retry", "soft 404": "reject"}.get(page.text_of("title"))


@hook
def filter_link(link):
    if link.rel == "old":
        return f"{link.from_url}new-{link.depth}"
    return link.text != "Sold out"


def extract(page, out):
    if page.depth == 0:
        for form in page.select("form"):
            query = page.input["q"] if page.input else "no row"
            out.submit(form, {"q": query, "n": 2, "used": True, "in": ["a", "b"]}, headers={"X-Own": "form"})
        out.follow("/lost", context={"rank": 7})
        out.emit("built", page.extract("builtin:select", {"fields": {"heading": "title"}})[0])


@hook
def transform(record):
    title = record["title"]
    if title == "drop":
        return None
    if title == "twice":
        return [record, record]
    if title == "throw":
        raise ValueError("thrown on purpose")
    if not title.startswith('"'):
        return record

    values = {"price": parse_price(title), "number": parse_number(title, "de"), "date": parse_date(title, "en-US")}
    return record | {"title": "read", "was": title} | values


@hook
def failed(failure, out):
    out.emit("lost", {"error": failure.error, "status": failure.status, "context": failure.context})
