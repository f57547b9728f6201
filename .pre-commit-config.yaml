# The hooks run the tools of the project's own environment, so they always agree with CI. See CONTRIBUTING.md.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format
        language: system
        types: [python]
      - id: import-linter
        name: direction of imports
        entry: lint-imports --no-logo
        language: system
        types: [python]
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(mx2onnx|symbols)/
        pass_filenames: false
