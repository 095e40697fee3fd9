"""The life of a run, apart from its crawling.

`start` creates a run or resumes one. Once its jobs are done, `finish` reviews it and publishes it,
unless `holds` finds a reason not to. `decisions` publishes, discards or rolls back a run that has
ended, and `source_state` keeps the source's quarantine and health in step with all of these.
"""
