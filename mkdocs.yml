site_name: adaerror_surprise
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from elsewhere.
nav:
  - Quick start: index.md
  - from-surprise.md
  - Walkthroughs:
      - film-site.md
      - shop.md
  - Guide:
      - ratings.md
      - top-n.md
      - lists.md
      - features.md
      - data.md
      - evaluation.md
      - serving.md
      - cold-start.md
      - scale.md
      - gpu.md
      - command-line.md
  - Evidence:
      - which-model.md
      - benchmarks.md
      - reproduction.md
  - parameters.md
  - reference.md
  - architecture.md
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
