/* What the xpusan command can be asked to do. Each takes the words after its name, and returns an exit status. */
#ifndef REPORT_COMMANDS_COMMANDS_H
#define REPORT_COMMANDS_COMMANDS_H
#include "tracer/options/options.h"

int command_run(char **words);
int command_render_log(char **words);
int command_read_kernel(char **words);
int command_describe(char **words);
int command_read_descriptions(char **words);
int command_report(char **words);
int command_check_leaks(char **words);
int command_explain(char **words);
int command_doctor(char **words);
int command_help(char **words);
int command_version(char **words);

/* These complain and return false for a wrong option. */
bool read_options_variable(struct options *options);

/* Applies flags up to the first word that is none, or just past "--", and moves `words` there. */
bool read_flags(struct options *options, char ***words);

#endif
