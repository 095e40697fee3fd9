"""One module for each noun, with its JSON routes in `api` and its HTML pages in `pages`."""
