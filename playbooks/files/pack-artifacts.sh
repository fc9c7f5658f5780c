#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Pack the files under the folder $1 into the archive $2, if there are any. A build's logs are
# public, so leave out each file that holds a private key, such as the one for kept VMs.
set -euo pipefail
archive=${2:?usage: pack-artifacts.sh FOLDER ARCHIVE}
cd "$1"

mapfile -d '' files < <(grep --recursive --files-without-match --null 'PRIVATE KEY' .)
if [[ ${#files[@]} != 0 ]]; then
    tar --create --gzip --file "$archive" "${files[@]}"
fi
