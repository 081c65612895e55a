"""One reader for each kind of file. Each gives named columns of cells, and no meaning."""
