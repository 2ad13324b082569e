"""JavaScript at the edge: QuickJS, with the parts of Node that programs use most."""
