#!/bin/bash
# run.sh FOLDER SUITE...: tries the README's commands as a new user of each release of Debian.
#
# Each release gets a minimal system in FOLDER/SUITE, which is kept for the next run. Remove it to
# see again whether `make deps` installs all that is needed.
set -eu -o pipefail

here=$(dirname "$(realpath "$0")")
folder=$(realpath -m "$1")
shift

as_root=()
[ "$EUID" = 0 ] || as_root=(sudo)

# The first mirror of Debian that apt uses here. With none, debootstrap takes its default.
mirror()
{
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' | sed -n 1p
}

inside()
{
    "${as_root[@]}" "$here/enter.sh" "$root" "$@"
}

as_user()
{
    inside runuser -u tester -- env -C /home/tester PATH=/usr/bin "$@"
}

# The rule for sudo comes last, and shows that the system is complete.
create()
{
    "${as_root[@]}" mkdir -p "$root"
    # debootstrap mounts /proc and /sys, which must not outlast it if it is interrupted.
    "${as_root[@]}" unshare --mount --propagation private \
        debootstrap --variant=minbase --include=git,make,sudo "$suite" "$root" "$(mirror)"
    "${as_root[@]}" cp /etc/hosts "$root/etc"
    inside useradd --create-home --shell /bin/bash tester
    echo 'tester ALL=(ALL) NOPASSWD: ALL' | inside sh -c 'cat > /etc/sudoers.d/tester'
}

# The files that git tracks or would track, as they are now.
copy_checkout()
{
    as_user rm -rf slime-pt
    as_user mkdir slime-pt
    cd "$here/../.."
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --ignore-failed-read --files-from - | as_user tar --extract -C slime-pt
}

failed=()
for suite; do
    echo "== $suite"
    root=$folder/$suite
    "${as_root[@]}" test -e "$root/etc/sudoers.d/tester" || create
    copy_checkout
    as_user make -s -C slime-pt deps demo WERROR=1 &&
        as_user make -s -C slime-pt deps test WERROR=1 PYTEST_FLAGS="${PYTEST_FLAGS-}" ||
        failed+=("$suite")
done

if [ "${#failed[@]}" != 0 ]; then
    echo "== failed on: ${failed[*]}"
    exit 1
fi
echo "== passed on: $*"
