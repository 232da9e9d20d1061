# The checking allocator is a library of its own, embedded in slime-pt. It names no C library and
# no symbol version, so it loads with any glibc and with musl.
HEAP_LIBRARIES := $(BUILD)/forkserver/heap/checking.so $(BUILD)/forkserver/heap/tight.so

$(HEAP_LIBRARIES): forkserver/heap/allocator.c forkserver/heap/arena.h
	@mkdir -p $(@D)
	$(CC) $(LANGUAGE) $(WARNINGS) -O2 -fPIC -fno-builtin -fno-stack-protector -U_FORTIFY_SOURCE \
		$(if $(findstring tight,$(@F)),-DLEAST_ALIGNMENT=1) -shared -nostdlib -Wl,-z,now -s $< -o $@

$(call objects,forkserver/launch.c): $(HEAP_LIBRARIES)
