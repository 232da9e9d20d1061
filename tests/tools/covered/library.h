#pragma once

int library_entry(int letter);
int library_unused(void);
