# Crash reports demangle names with it.
LDLIBS += -l:libstdc++.so.6
