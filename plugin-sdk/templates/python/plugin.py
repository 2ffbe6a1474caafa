from scrape import Output, Page


def extract(page: Page, out: Output) -> None:
    """The engine calls this once for each page. sdk/scrape.py shows all that it can do."""
    out.emit("page", {"title": page.text_of("title")})
