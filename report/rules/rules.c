#include "report/rules/rules.h"

#include "report/base/files.h"
#include "report/rules/cuda.h"
#include "report/rules/table.h"
#include "report/symbols/names.h"
#include "tracer/log/record.h"

#include <stdlib.h>
#include <string.h>

static const struct rule no_rules[] = {{0}};

/* For a finding that comes with its own words. */
static const struct rule shared_rules[] = {
    {"stated", "message", "{message}", "{help}", .headings = {{"stated", "{heading}"}}},
    {0},
};

static const struct family {
    const struct rule *rules;
    const struct phrase *phrases;
} families[] = {
    {shared_rules, shared_phrases}, {lifetime_rules, lifetime_phrases},     {command_rules, command_phrases},
    {lock_rules, lock_phrases},     {annotation_rules, annotation_phrases}, {deep_rules, deep_phrases},
    {no_rules, cuda_phrases},       {launch_rules, launch_phrases},         {kernel_rules, kernel_phrases},
};

static const struct rule *find_rule(const char *name)
{
    for (const struct family *family = families; family < families + LENGTH_OF(families); family++)
        for (const struct rule *rule = family->rules; rule->name; rule++)
            if (strcmp(rule->name, name) == 0)
                return rule;
    return NULL;
}

static const char *find_phrase(const char *name, const char *otherwise)
{
    for (const struct family *family = families; family < families + LENGTH_OF(families); family++)
        for (const struct phrase *phrase = family->phrases; phrase->name; phrase++)
            if (strcmp(phrase->name, name) == 0)
                return phrase->text;
    return otherwise;
}

struct scope {
    const struct facts *facts;
    enum severity severity;
    const struct fact_group *group; /* or NULL */
};

static const char *role_of(const struct fact_group *part)
{
    return intern_part(part->key, strcspn(part->key, "/"));
}

/* `key` is interned. */
static const char *find_in(const fact_list *facts, const char *key, const char *otherwise)
{
    foreach (fact, facts)
        if (fact->key == key)
            return fact->value;
    return otherwise;
}

static bool is_of_cuda(const struct scope *scope)
{
    return find_in(&scope->facts->own, intern("api"), NULL) == intern("cuda");
}

/* Fingerprints take a fact as it is, since symbols may come and go. */
static const char *as_shown(const struct scope *scope, const char *key, const char *value)
{
    return is_of_cuda(scope) ? in_cuda_users_terms(scope->facts, scope->group, key, value) : value;
}

static const char *value_of(const struct scope *scope, const char *key)
{
    const char *derived = is_of_cuda(scope) ? cuda_fact(scope->facts, key) : NULL;
    if (derived)
        return derived;
    if (strcmp(key, "severity") == 0)
        return severity_name(scope->severity);
    if (scope->group && strcmp(key, "role") == 0)
        return role_of(scope->group);
    const char *value = find_in(&scope->facts->own, key, intern(""));
    return scope->group ? find_in(&scope->group->facts, key, value) : value;
}

static bool holds(const struct scope *scope, const char *condition)
{
    const char *equals = strchr(condition, '=');
    if (equals)
        return strcmp(value_of(scope, intern_part(condition, equals - condition)), equals + 1) == 0;
    foreach (group, &scope->facts->groups)
        if (!group->trace && group->key == condition)
            return true;
    const char *value = value_of(scope, condition);
    return *value && strcmp(value, "0") != 0;
}

/* The first of `stops` outside braces, or the end. */
static const char *skip_to(const char *text, const char *stops)
{
    for (int depth = 0; *text && (depth || !strchr(stops, *text)); text++)
        depth += (*text == '{') - (*text == '}');
    return text;
}

static void expand(FILE *out, const struct scope *scope, const char *text);

static void expand_list(FILE *out, const struct scope *scope, const char *list, const char *each, const char *between)
{
    const char *joint = "";
    foreach (item, &scope->facts->groups) {
        if (item->trace || item->key != list)
            continue;
        expand(out, scope, joint);
        expand(out, &(struct scope){scope->facts, scope->severity, item}, each);
        joint = between;
    }
}

/* `field` is what stands between two braces. */
static void expand_field(FILE *out, const struct scope *scope, const char *field)
{
    const char *question = strchr(field, '?');
    if (*field == '@') {
        expand(out, scope, find_phrase(field + 1, field));
    } else if (!question) {
        fputs(as_shown(scope, field, value_of(scope, field)), out);
    } else {
        const char *bar = skip_to(question + 1, "|"), *first = intern_part(question + 1, bar - question - 1);
        const char *second = *bar ? bar + 1 : "";
        if (*field == '*')
            expand_list(out, scope, intern_part(field + 1, question - field - 1), first, second);
        else
            expand(out, scope, holds(scope, intern_part(field, question - field)) ? first : second);
    }
}

static void expand(FILE *out, const struct scope *scope, const char *text)
{
    for (const char *open; (open = strchr(text, '{'));) {
        const char *close = skip_to(open + 1, "}");
        fwrite(text, 1, open - text, out);
        expand_field(out, scope, intern_part(open + 1, close - open - 1));
        text = close + (*close != '\0');
    }
    fputs(text, out);
}

static const char *worded(const struct scope *scope, const char *template)
{
    struct bytes text;
    FILE *out = collect(&text);
    expand(out, scope, template);
    return with_names_demangled(collect_interned(out, &text));
}

static const char *heading_template(const struct rule *rule, const struct fact_group *part)
{
    const char *slash = strchr(part->key, '/'), *name = slash ? slash + 1 : part->key;
    for (const struct phrase *own = rule->headings; own < rule->headings + MOST_RULE_HEADINGS && own->name; own++)
        if (strcmp(own->name, name) == 0)
            return own->text;
    return slash ? find_phrase(name, "{role}") : "{role}";
}

/* A kernel's source is often in no file, so it comes with the finding. */
static const struct backtrace *with_excerpt(const struct fact_group *part)
{
    const char *excerpt = find_in(&part->facts, intern("excerpt"), "");
    long first = strtol(find_in(&part->facts, intern("excerpt_line"), "0"), NULL, 10);
    if (!*excerpt || part->trace->excerpt || !part->trace->frames.count ||
        own_frame(part->trace) != part->trace->frames.items || first <= 0 || first > part->trace->frames.items->line)
        return part->trace;
    struct backtrace *quoted = allocate(sizeof *quoted);
    *quoted = *part->trace;
    quoted->excerpt = excerpt;
    quoted->excerpt_line = (int)first;
    return quoted;
}

static struct stack word_part(const struct rule *rule, const struct scope *scope)
{
    const struct fact_group *part = scope->group;
    const char *heading = worded(scope, heading_template(rule, part)), *none = intern("");
    if (part->has_place && part->thread != RECORD_NO_THREAD)
        heading = format("%s by thread T%d", heading, part->thread);
    return (struct stack){
        .role = role_of(part),
        .heading = part->has_place ? format("%s at", heading) : heading,
        .actor = find_in(&part->facts, intern("actor"), none),
        .subject = with_names_demangled(as_shown(scope, "subject", find_in(&part->facts, intern("subject"), none))),
        .trace = with_excerpt(part),
        .out_of_order = holds(scope, intern("out_of_order"))};
}

/* A damaged log may name a rule that has no row. Nothing of the finding is lost. */
static const char *listed(const fact_list *facts)
{
    struct bytes text;
    FILE *out = collect(&text);
    foreach (fact, facts)
        fprintf(out, "%s%s: %s", fact == facts->items ? "" : ", ", fact->key, fact->value);
    return collect_interned(out, &text);
}

void word_finding(struct finding *finding, const struct facts *facts)
{
    static const struct rule wordless = {"", "", NULL, .help = ""};
    struct scope scope = {facts, finding->severity, NULL};
    finding->api = value_of(&scope, intern("api"));
    finding->check = value_of(&scope, intern("rule"));
    const struct rule *rule = find_rule(finding->check);
    finding->message = rule ? worded(&scope, rule->message) : listed(&facts->own);
    rule = rule ? rule : &wordless;
    finding->help = worded(&scope, find_phrase(format("%s/%s", finding->api, finding->check), rule->help));
    for (const char *key = rule->about; *key; key += strspn(key, " ")) {
        size_t length = strcspn(key, " ");
        *list_add(&finding->about) = value_of(&scope, intern_part(key, length));
        key += length;
    }
    foreach (part, &facts->groups)
        if (part->trace)
            *list_add(&finding->stacks) = word_part(rule, &(struct scope){facts, finding->severity, part});
}

bool fact_holds(const struct facts *facts, const char *key)
{
    return holds(&(struct scope){.facts = facts}, intern(key));
}

void facts_free(struct facts *facts)
{
    foreach (group, &facts->groups)
        free(group->facts.items);
    free(facts->groups.items);
    free(facts->own.items);
}
