name: graphcast-explorer
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch>=2.6
  - numpy>=2
  - scipy>=1.13
  - xarray>=2025.1.2
  - netcdf4>=1.7
  - zarr>=3
  - dask-core>=2025.1
  - fsspec>=2025.2
  - click>=8.2
  - tqdm>=4.66
  - panel>=1.9,<1.10
  - holoviews>=1.22
  - geoviews-core>=1.15
  - cartopy>=0.25
  - shapely>=2
  - matplotlib-base>=3.8
  - datashader>=0.18
  - pyvista>=0.46
  - colorcet>=3.1
  - jupyterlab>=4.2
  - pip
  - pip:
      - --editable .
