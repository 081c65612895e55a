# conda env create -f environment.yml && conda activate ids-core
# With this environment active, make uses it and creates no .venv.
name: ids-core
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - make
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
