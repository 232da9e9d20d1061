# The keeper is a program of its own, embedded in slime-pt.
KEEPER := $(BUILD)/forkserver/sandbox/slime-keeper
KEEPER_SOURCES := $(wildcard forkserver/sandbox/*.c forkserver/common/syscall_*.c) \
	util/alloc.c util/array.c util/error.c util/file.c

$(KEEPER): $(KEEPER_SOURCES:%.c=$(BUILD)/plain/%.o)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -s $^ -lseccomp -o $@

$(call objects,forkserver/launch.c): $(KEEPER)
