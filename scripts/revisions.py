"""Each driver's revision, by default 1. Raise one when a change can alter its times, to make finished cells stale.

tests/test_revisions.py fails when the code of a driver, or of a module that it imports, changes unannounced.
"""

REVISIONS = {"ex13": 2, "spmm": 1, "arkimex": 1}

# Runs made before revisions were recorded have only the hash of scripts/NAME.py.
EARLIER_HASHES = {
    "d17a977363e2bed5e306287be37572265f8188878fe77fa8b945b7e062509d5d": ("ex13", 1),
    "d1f446e5cb22712d2dfc7622ed1cc3e496a0c4e423179d27705cedfdff62d408": ("ex13", 2),
    "e853cf690129c25dad5739cf296b4c7964589182654a4c17e1d654f224e90abd": ("spmm", 1),
    "4007d826632a7ba8cd3f9bcece4571f300b91baaa7196bc181c769f2211822a9": ("arkimex", 1),
}
