"""Operating an installation: backups, gc, doctor, monitoring, reports, WARC and single sign-on."""
