"""Times the product beside its peers, on generated histories."""
