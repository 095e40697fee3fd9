"""Decide which published records a run may remove, and which it must keep in doubt.

A record is removed only on evidence that it has gone. So when a run has no job left,
`review.review` compares what it read with the last publication. A page or list that looks wrong is
requested again, and if it still looks wrong it is a *gap*, which keeps its records as stale.

The review works in rounds. From step 2 on, a step that needs more requests ends the round. The
workers fetch them, and the next round starts over from the database. The steps, in order:

1. `validator_samples`: fetch a few pages that an ETag or `lastmod` spared, to see if it was true.
2. `review`: drop the jobs that a refetched page no longer leads to.
3. `join_gaps`: find joined links that redirect to a page which is not their row's.
4. `review`, `append_mode`: add the rows that only a second look, or a held run, has seen.
5. `page_gaps`: find pages that are cut, short or have errors. It is helped by `replaced_pages`
   (gone, blank or another page), `still_shown` and `frames_and_styles`.
6. `probes`: request the pages that paging may have passed over.
7. `list_gaps`: reread lists that are short of their total, or moved while they were read. Then
   `probes` requests the listings that are no longer linked.
8. `child_gaps`: find the lost rows of child tables that their parents cannot vouch for.
9. `kept_records`: work out which records each gap keeps. `losses` gives the evidence against the
   others, and `source_gaps` adds the faults in the source's own rules.

A run of only a few pages skips steps 6 and 7. The result is a `model.coverage.Coverage`, which
`reports` puts in the run's summary.

All the steps share these:

- `run_view`: the run's pages, and what each of them said in the last publication.
- `losses`: the records that would be removed, each traced to the page that no longer gives it.
- `lists`, `list_order`, `page_numbers`: which pages make a paged list, and how its rows moved.
- `follow_ups`: the requests that this round asks for.
- `gap_letters`: the dead letters of earlier gaps, which say when a site is believed after all.

A *visit* is a job of the run with the outline of what it read. A *look* is an extra request for a
page, as evidence. An *item* is one row or link of a listing, hashed.
"""
