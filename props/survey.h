/* survey.h: the first pass over a function: where its instructions, blocks and switches are. */
#pragma once
#include "props/jump_table.h"

enum survey_mark {
    SURVEY_CODE = 1, /* any byte of an instruction */
    SURVEY_INSTRUCTION = 2,
    SURVEY_BLOCK = 4,       /* control can arrive here other than from the instruction before */
    SURVEY_LAST = 8,        /* the instruction ends its block */
    SURVEY_TABLE_PART = 16, /* it reads a jump table, or is the branch that bounds its index */
};

struct survey_switch {
    uint64_t jump, table;
    address_list targets;
};

struct survey {
    struct extent function;
    uint8_t *marks; /* for each byte of the function */
    ARRAY(struct survey_switch) switches;
    bool frame_pointer; /* rbp is one */
};

/* Follows control from the entry, then from any code left over, such as exception handlers. */
struct survey survey_function(struct code *code, struct extent function);
void survey_free(struct survey *survey);

/* The marks of any address. */
static inline uint8_t survey_marks(const struct survey *survey, uint64_t address)
{
    return extent_holds(survey->function, address) ? survey->marks[address - survey->function.start]
                                                   : 0;
}

/* The switch whose indirect jump is at `jump`, or NULL. */
const struct survey_switch *survey_find_switch(const struct survey *survey, uint64_t jump);
