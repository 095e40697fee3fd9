"""The stated limits. docs/reference/limits.md says what happens past each."""

SOURCE_BYTES = 1_000_000
SOURCE_NODES = 100_000  # with aliases expanded
SOURCE_NESTING = 50
SOURCE_BASES = 10  # in one chain of `extends`

INPUT_BYTES = 50_000_000
STARTS = 1_000_000
SITEMAP_BYTES = 100_000_000
SITEMAP_NESTING = 5

PAGES = 10_000_000
URL_LENGTH = 8_000
LINKS_PER_PAGE = 100_000
REQUEST_BYTES_PER_PAGE = 100_000_000  # the bodies, headers and variables of all its links
ROWS_PER_PAGE = 1_000_000
REGEX_SECONDS = 2.0
ZIP_BYTES = 100_000_000  # unpacked
ZIP_FILES = 10_000
SCRIPT_VALUES = 10_000_000  # in the data of a script, with its references expanded

EXPRESSION_LENGTH = 2_000
EXPRESSION_NESTING = 50
EXPRESSION_DIGITS = 100
EXPRESSION_TEXT = 1_000_000  # characters

REDIRECTS = 10
ROBOTS_REDIRECTS = 5
ROBOTS_BYTES = 1_000_000
ROBOTS_COMPARISONS = 20_000_000  # a URL's length times the number of rules with a wildcard
HEADER_BYTES = 262_144  # of a response's whole head, as in Chromium

LARGEST_ID = 2**63 - 1  # of a run or a dead letter: a database refuses to compare with more
