# `make test-slurm` runs a job on a real one-node cluster. The cluster has namespaces of its own, so
# it listens only on a loopback that nothing else can reach, and none of it outlives the test.
SLURM_PACKAGES += munge slurmctld slurmd slurm-client iproute2

.PHONY: test-slurm
test-slurm: $(BUILD)/slime-pt
	SLIME_BUILD=$(abspath $(BUILD)) unshare $(if $(AS_ROOT),--map-current-user --keep-caps) \
		--net --uts --pid --fork --kill-child --mount-proc \
		$(PYTHON) -m pytest -q tests/tools/slurm_cluster.py $(PYTEST_FLAGS)
