"""Every fault in values."""

from site_faults.values.figure_faults import FIGURE_FAULTS
from site_faults.values.match_faults import MATCH_FAULTS
from site_faults.values.text_faults import TEXT_FAULTS

VALUE_FAULTS = MATCH_FAULTS | FIGURE_FAULTS | TEXT_FAULTS
