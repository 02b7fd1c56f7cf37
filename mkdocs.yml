site_name: edgewise
strict: true
theme: {name: readthedocs, highlightjs: false}
extra_css: [tables.css]
use_directory_urls: false
hooks: [docs/commands.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            show_if_no_docstring: true
            filters: ["!^_"]
            docstring_section_style: list
            docstring_options: {warnings: false}
nav:
  - Tour: index.md
  - Guides:
      - Tables: tables.md
      - Molecules: molecules.md
      - Your own layer: own-layer.md
      - Large graphs: large-graphs.md
      - Coming from PyG or DGL: from-pyg-or-dgl.md
      - With the rest of PyTorch: pytorch.md
  - Reference:
      - Inputs: inputs.md
      - Training and predicting: training.md
      - Graphs, operations and models: library.md
      - Layers: layers.md
      - Command line: command-line.md
      - API: api.md
      - Formats and limits: formats.md
  - Measurements:
      - Performance: performance.md
      - Accuracy: accuracy.md
      - The papers' results: results.md
  - Architecture: architecture.md
