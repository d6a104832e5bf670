site_name: pixveil
site_description: Hide the people in pictures and video; key holders get the original back.
site_dir: build/site
use_directory_urls: false  # Links then work straight from the disk too.

theme:
  name: material
  font: false  # The theme's fonts would come from a third party.
  features: [content.code.copy, navigation.sections]
  palette:
    primary: blue grey

nav:
  - Start: index.md
  - install.md
  - Guides:
      - guides/publish.md
      - guides/correct-detection.md
      - guides/access-request.md
      - guides/evidence.md
      - guides/two-people.md
      - guides/site.md
      - guides/recorder.md
      - guides/lost-keys.md
  - Using pixveil:
      - command-line.md
      - media.md
      - detection.md
      - regions-document.md
      - models.md
      - batch.md
      - stream.md
      - live.md
      - site.md
      - retention.md
      - disclosure.md
      - viewer.md
      - keys.md
      - fields.md
  - Programming:
      - python.md
      - reference.md
      - ciphers.md
      - c-library.md
      - cuda.md
  - Background:
      - security.md
      - format.md
      - stream-format.md
      - benchmarks.md
      - status.md
      - demo.md
      - development.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [pipeline]
          options:
            docstring_style: google
            docstring_section_style: list
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
            filters: ["!^_"]
