site_name: affectbench
# The built pages open straight from the disk, and load nothing from a network.
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false # It would come from a network.
extra_css: [site.css]
exclude_docs: /*.py
hooks: [docs/hooks.py]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - toc: { permalink: true, toc_depth: 2 }
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_if_no_docstring: true
            show_signature_annotations: true
            separate_signature: true
            show_source: false
            members_order: source
            filters: ["!^_"]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/own-data.md
      - guides/audit.md
      - guides/named-models.md
      - guides/own-model.md
      - guides/own-training-loop.md
      - guides/other-tools.md
      - guides/training.md
      - guides/language-models.md
      - guides/action-units-and-texts.md
      - guides/valence-arousal.md
      - guides/intensity-and-labels.md
      - guides/micro-expressions.md
      - guides/spotting.md
      - guides/adaptation.md
      - guides/whole-people.md
      - guides/compare-and-report.md
      - guides/mistakes.md
      - guides/robustness.md
      - guides/fairness-and-cost.md
      - guides/paper.md
      - guides/predict.md
      - guides/resuming.md
      - guides/studies.md
      - guides/gpus.md
      - guides/plug-ins.md
      - guides/responsible-use.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/standard.md
      - benchmarks/video.md
      - benchmarks/abaw.md
      - benchmarks/gimefive.md
      - benchmarks/ferplus.md
      - benchmarks/facial-r1.md
      - benchmarks/dfme.md
      - benchmarks/spotting.md
      - benchmarks/cd-fer.md
      - benchmarks/emersk.md
      - readers.md
  - Reference:
      - reference/commands.md
      - reference/formats.md
      - reference/outputs.md
      - reference/models.md
      - reference/settings.md
      - reference/compact-fer2013.md
      - reference/answers.md
      - reference/streams.md
      - reference/warnings.md
      - reference/statistics.md
      - reference/api.md
      - reference/api-extend.md
      - reference/api-torch.md
      - reference/glossary.md
  - The project:
      - results.md
      - reproductions.md
      - architecture.md
