# The conda-forge route. `make setup` creates it in .venv/, then pip adds Kibitz and the rest.
name: kibitz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - fairseq=0.12.3
  - pytorch>=2.7
  - pip
