"""Who runs what, and when.

From a schedule to a published run, in order:

- `firings` queues a task for each schedule that is due, by the rules in `timetable`.
- `dispatcher` claims tasks for a node and stores how they ended. `scheduler`, `worker_service` and
  `saved_urls` supply its handlers, as does the console.
- `lifecycle` starts a run, and later checks and publishes it.
- `allocator` assigns runs to the worker processes of a `pool`, in which `worker_process` crawls.

A `service` is a long-running node: a scheduler, a worker or a console. `local_run` is
`thresher run`: a fleet of one machine, whose allocator and pool serve one run that it keeps to
itself. Every child process is forked by `fork_server`, through `processes`.
"""
