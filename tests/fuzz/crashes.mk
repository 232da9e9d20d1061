# The checking allocator is held to the verdict of valgrind.
WIDE_PACKAGES += valgrind
