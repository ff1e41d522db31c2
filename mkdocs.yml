# `make docs` builds the manual as a site. Any warning, such as a broken link, fails the build.
site_name: tallybayes
site_dir: build/site
strict: true
use_directory_urls: false # So that the pages open from a folder, without a server.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
not_in_nav: /repository/
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false # Pygments does it at build time, so the pages fetch nothing.
  navigation_depth: 2
extra_css: [site.css]
markdown_extensions:
  - codehilite:
      noclasses: true
      guess_lang: false
  - toc:
      permalink: true
nav:
  - Home: index.md
  - Start here:
      - Tutorial: tutorial.md
      - Routing tickets: routing.md
      - How it works: how-it-works.md
  - Training:
      - tables.md
      - text.md
      - files.md
      - databases.md
      - tuning.md
      - updating.md
      - spark.md
  - Using a model:
      - evaluation.md
      - decisions.md
      - optimality.md
      - scorecard.md
      - deploying.md
      - serving.md
  - Mail:
      - mail.md
      - spamd.md
      - bogofilter.md
  - The project:
      - benchmarks.md
      - architecture.md
      - contributing.md
      - changelog.md
  - Reference:
      - API: api.md
      - commands.md
