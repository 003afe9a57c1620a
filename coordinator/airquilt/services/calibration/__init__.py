"""Correcting what sensors read: by the network itself, beside a reference, by hand, or by a published formula."""
