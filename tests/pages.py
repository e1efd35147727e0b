"""Reading a report."""

import base64
import html
import re
from xml.etree import ElementTree


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def words(path, section=None):
    page = path.read_text(encoding="utf-8").split("<body>")[1]
    return text(page if section is None else re.search(f'<section id="{section}".*?</section>', page, re.S)[0])


def table(path, name):
    """{line: {column: text}}."""
    markup = re.search(f'<table id="{name}".*?</table>', path.read_text(encoding="utf-8"), re.S)[0]
    head, *lines = (
        list(map(text, re.findall("<t[hd][ >].*?</t[hd]>", line, re.S))) for line in markup.split("<tr>")[1:]
    )
    return {line[0]: dict(zip(head[1:], line[1:], strict=True)) for line in lines}


def images(path, alt=".*?"):
    found = re.findall(f'svg\\+xml;base64,([^"]*)" alt="{alt}"', path.read_text(encoding="utf-8"))
    return [ElementTree.fromstring(base64.b64decode(content)) for content in found]


def drawn(path, alt=".*?"):
    """The pieces of text in the plots."""
    return {piece for image in images(path, alt) for piece in image.itertext()}
