#include "report/option_text.h"
#include "tests/unit/unit.h"

#include <string.h>

static struct options options;
static char error[256];

static bool parse(const char *text)
{
    options_set_defaults(&options);
    return options_parse(&options, text, error, sizeof error);
}

static bool enabled(enum finding_kind kind)
{
    return options.enabled_kinds >> kind & 1;
}

START_TEST(defaults_are_the_documented_ones)
{
    ck_assert(parse(""));
    ck_assert_int_eq(options.exitcode, 66);
    ck_assert(options.fail_on == SEVERITY_ERROR && options.leaks == LEAKS_ALL && !options.deep);
    ck_assert(enabled(KIND_HANDLE_LEAK) && !enabled(KIND_API_ERROR));
    ck_assert(!options_ask_for_output(&options));
}

START_TEST(any_separator_works_and_the_last_value_wins)
{
    ck_assert(parse(" deep=1:exitcode=9,leaks=off\nhalt_on_error=true fail-on=warning::exitcode=7 json='a b:c'"));
    ck_assert(options.deep && options.halt_on_error && options.leaks == LEAKS_OFF);
    ck_assert(options.fail_on == SEVERITY_WARNING && options.exitcode == 7);
    ck_assert_str_eq(options.json, "a b:c");
    ck_assert(options_ask_for_output(&options));
}

START_TEST(a_list_of_kinds_needs_no_quotes)
{
    ck_assert(parse("disable=deadlock,host-race,deep=1,enable=api-error,host-race"));
    ck_assert(!enabled(KIND_DEADLOCK) && enabled(KIND_HOST_RACE) && enabled(KIND_API_ERROR) && options.deep);
}

static const char *const refusals[][2] = {
    {"depe=1", "unknown option 'depe'; the nearest is 'deep'"},
    {"halt=1", "unknown option 'halt'; the nearest is 'halt_on_error'"},
    {"deep", "'deep' needs a value, as in deep=1"},
    {"deep=2", "deep takes 0 or 1, not '2'"},
    {"exitcode=256", "exitcode takes a number from 0 to 255, not '256'"},
    {"exitcode=", "exitcode takes a number from 0 to 255, not ''"},
    {"leaks=some", "leaks takes all|repeated|off, not 'some'"},
    {"disable=leak", "unknown kind 'leak'; the nearest is 'handle-leak'"},
    {"json='a", "the value of json has a quote that is never closed"},
};

START_TEST(an_error_names_its_cause)
{
    ck_assert(!parse(refusals[_i][0]));
    ck_assert_str_eq(error, refusals[_i][1]);
}

START_TEST(formatted_options_parse_to_the_same)
{
    const char *path = "/a \"b\":'c',d=e";
    ck_assert(parse("deep=1 exitcode=0 leaks=repeated fail_on=warning disable=deadlock enable=api-error html=x"));
    ck_assert(option_set(&options, option_find("json", 4, "", error, sizeof error), path, error, sizeof error));
    ck_assert(options_anchor_paths(&options, "/top", error, sizeof error));
    const char *text = options_as_text(&options);

    ck_assert_msg(parse(text), "%s: %s", text, error);
    ck_assert(options.deep && options.exitcode == 0 && options.leaks == LEAKS_REPEATED);
    ck_assert(options.fail_on == SEVERITY_WARNING && !enabled(KIND_DEADLOCK) && enabled(KIND_API_ERROR));
    ck_assert_str_eq(options.json, path);
    ck_assert_str_eq(options.html, "/top/x");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, defaults_are_the_documented_ones);
    tcase_add_test(tests, any_separator_works_and_the_last_value_wins);
    tcase_add_test(tests, a_list_of_kinds_needs_no_quotes);
    tcase_add_loop_test(tests, an_error_names_its_cause, 0, sizeof refusals / sizeof *refusals);
    tcase_add_test(tests, formatted_options_parse_to_the_same);
}
