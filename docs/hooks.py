"""MkDocs hooks that make one site of Markdown which is also read in the repository."""

import re
from base64 import b64encode
from pathlib import Path

import mermaidx
from mkdocs.structure.files import File

CHANGELOG = Path(__file__).parents[1] / "CHANGELOG.md"
DIAGRAM = re.compile(r"^```mermaid\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def on_files(files, config):
    """Add the changelog, which is kept outside docs/, as a page."""
    text = CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, CHANGELOG.name, content=text))
    return files


def on_page_markdown(markdown, **_):
    """Point links at the changelog's page, and draw the Mermaid diagrams."""
    markdown = markdown.replace(f"../{CHANGELOG.name}", CHANGELOG.name)
    return DIAGRAM.sub(_draw, markdown)


def _draw(block):
    """Return a diagram as an image, so that the site loads no script from another host."""
    svg = mermaidx.render(block[1]).svg()
    width = round(float(re.search(r'viewBox="\S+ \S+ (\S+)', svg)[1]))
    data = b64encode(svg.encode()).decode()
    return f'<p><img alt="Diagram" width="{width}" src="data:image/svg+xml;base64,{data}"></p>'
