# The tests of campaigns run AFL++'s own tools.
PACKAGES += afl++ gnuplot-nox
