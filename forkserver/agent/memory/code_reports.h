/* code_reports.h: tells a tracer that decodes where the code of the running process lies. */
#pragma once
#include "forkserver/agent/base/agent.h"

/* In a program that the run has started, and that `key` tells from others. */
void code_reports_begin_program(uint64_t key);

/* Executable memory has been mapped; or `reprotected`, unless empty, has been made executable. */
void code_reports_note_code(struct range reprotected);
/* Memory is about to be unmapped. */
void code_reports_note_unmapping(void);
/* This process is about to go on, perhaps after one with other code at the same addresses. */
void code_reports_resume(void);
