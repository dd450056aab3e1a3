"""The daemon's export state: what has been credited to which counter. It is kept in the ledger."""
