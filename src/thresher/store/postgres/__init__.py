"""What only PostgreSQL needs: connection strings, poolers, grants, catalogs and statistics."""
