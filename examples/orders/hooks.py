"""What the orders' finders cannot say."""


def tidy_order(row):
    """Drop the shop's own test orders, and mark those of trade customers."""
    row["email"] = row["email"].lower()
    if row["email"].endswith("@erp.example"):
        return None
    row["is_trade"] = row["email"].startswith("purchasing@")
    return row
