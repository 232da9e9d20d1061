/* remove_tree.h: clears away what a unit test has made. */
#pragma once

/* rm -r, following no links. */
void file_remove_tree(const char *path);
