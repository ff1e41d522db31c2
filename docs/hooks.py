"""Bring into the site what the manual links to elsewhere in the repository.

Links are written to work on the repository's own pages. In the site, the README becomes the home
page, and each source file or folder that a link names becomes a page under `repository/`.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"
OUTER_PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
    ROOT / "CHANGELOG.md": "changelog.md",
}
# A block of code is matched too, so that what looks like a link inside it is passed over.
CODE_OR_LINK = re.compile(r"(?ms)^```.*?^```|\]\((?!\w+:)(?P<path>[^)#\s]+)")


def site_path(path: Path) -> str:
    if path in OUTER_PAGES:
        return OUTER_PAGES[path]
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    # MkDocs leaves out names that start with a full stop.
    name = f"repository/{path.relative_to(ROOT).as_posix()}".replace("/.", "/")
    return name if path.suffix == ".ipynb" else f"{name}.md"


def source_page(path: Path) -> str:
    head = f"---\nsearch:\n  exclude: true\n---\n# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(child.name for child in path.iterdir() if child.name != "__pycache__")
        return head + "".join(f"- `{name}`\n" for name in names)
    return f"{head}````{path.suffix[1:]}\n{path.read_text(encoding='utf-8')}````\n"


def with_site_links(page: Path, linked: set[Path]) -> str:
    """A page's text, with its links rewritten. What they lead to is added to `linked`."""

    def rewritten(match: re.Match) -> str:
        if not match["path"]:
            return match[0]
        target = (page.parent / match["path"]).resolve()
        if target.exists():  # Otherwise MkDocs reports the link as broken.
            linked.add(target)
        return f"]({posixpath.relpath(site_path(target), posixpath.dirname(site_path(page)))}"

    return CODE_OR_LINK.sub(rewritten, page.read_text(encoding="utf-8"))


def on_files(files, config):
    linked = set()
    for file in files.documentation_pages():
        file.content_string = with_site_links(DOCS / file.src_uri, linked)
    for path, name in OUTER_PAGES.items():
        files.append(File.generated(config, name, content=with_site_links(path, linked)))
    for path in sorted(linked):
        if path in OUTER_PAGES or path.is_relative_to(DOCS):
            continue
        content = path.read_bytes() if path.suffix == ".ipynb" else source_page(path)
        files.append(File.generated(config, site_path(path), content=content))
    return files
