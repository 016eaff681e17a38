/* The xgraph command's arguments and exit status. */
#include "runtime/command/command.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_REPEAT = 10000000, MAX_THREADS = 1024, MAX_DEVICE = 1023 };

static const char usage[] =
    "usage: xgraph run [MODEL.onnx] [OPTION]...\n"
    "       xgraph devices [--backend NAME]\n"
    "Runs an ONNX model, or without one a built-in vision transformer with seeded weights. Or lists the devices.\n"
    "\n"
    "  --input NAME=FILE  a .npy file, or an ONNX tensor in a .pb file; inputs not given get seeded values\n"
    "  --output-dir DIR   write the outputs to DIR/output_0.npy, ... in the model's order\n"
    "  --backend NAME     where to run: cpu (the default), opencl or level-zero\n"
    "  --device N         which of the back end's devices (default: 0)\n"
    "  --replay           record the execution once, and replay it for each run\n"
    "  --immediate-lists  on Level Zero, use immediate command lists instead of regular ones\n"
    "  --threads N        how many threads (default: one for each processor)\n"
    "  --repeat N         run N times, and end with the line best_ms=... median_ms=...\n"
    "  --profile          print the time of each step, and the total for each operation\n"
    "  --help, --version\n";

enum action { ACTION_RUN, ACTION_DEVICES, ACTION_HELP, ACTION_VERSION };

static xgraph_status read_count(const char *option, const char *text, int least, int most, int *count)
{
    char *end;
    long number = strtol(text, &end, 10);
    REQUIRE_ARGUMENT(*text && !*end && number >= least && number <= most, "%s takes a number from %d to %d, not '%s'",
                     option, least, most, text);
    *count = (int)number;
    return XGRAPH_OK;
}

static xgraph_status read_option(int letter, const char *word, struct options *options, enum action *action)
{
    switch (letter) {
    case 'i':
        REQUIRE_ARGUMENT(strchr(optarg, '='), "--input takes NAME=FILE, not '%s'", optarg);
        options->inputs[options->input_count++] = optarg;
        return XGRAPH_OK;
    case 'o':
        options->output_dir = optarg;
        return XGRAPH_OK;
    case 'b':
        options->backend = optarg;
        return XGRAPH_OK;
    case 't':
        return read_count("--threads", optarg, 1, MAX_THREADS, &options->threads);
    case 'r':
        return read_count("--repeat", optarg, 1, MAX_REPEAT, &options->repeat);
    case 'd':
        return read_count("--device", optarg, 0, MAX_DEVICE, &options->device);
    case 'R':
        options->replay = true;
        return XGRAPH_OK;
    case 'I':
        options->immediate_lists = true;
        return XGRAPH_OK;
    case 'p':
        options->profile = true;
        return XGRAPH_OK;
    case 'h':
    case 'v':
        *action = letter == 'h' ? ACTION_HELP : ACTION_VERSION;
        return XGRAPH_OK;
    case ':':
        return FAIL(XGRAPH_INVALID_ARGUMENT, "%s needs a value", word);
    default:
        REQUIRE_ARGUMENT(!optopt || !strncmp(word, "--", 2), "unknown option '-%c'", optopt);
        return FAIL(XGRAPH_INVALID_ARGUMENT, "unknown option '%s'", word);
    }
}

static xgraph_status read_arguments(int argc, char **argv, struct options *options, enum action *action)
{
    static const struct option known[] = {
        {"input", required_argument, NULL, 'i'},   {"output-dir", required_argument, NULL, 'o'},
        {"backend", required_argument, NULL, 'b'}, {"device", required_argument, NULL, 'd'},
        {"replay", no_argument, NULL, 'R'},        {"immediate-lists", no_argument, NULL, 'I'},
        {"threads", required_argument, NULL, 't'}, {"repeat", required_argument, NULL, 'r'},
        {"profile", no_argument, NULL, 'p'},       {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'v'},       {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
        TRY(read_option(letter, argv[optind - 1], options, action));
    if (*action != ACTION_RUN)
        return XGRAPH_OK;
    REQUIRE_ARGUMENT(optind < argc, "no command was given");
    if (!strcmp(argv[optind], "devices")) {
        *action = ACTION_DEVICES;
        REQUIRE_ARGUMENT(argc - optind == 1, "devices takes no argument, but was given '%s'", argv[optind + 1]);
        return XGRAPH_OK;
    }
    REQUIRE_ARGUMENT(!strcmp(argv[optind], "run"), "unknown command '%s'", argv[optind]);
    REQUIRE_ARGUMENT(argc - optind <= 2, "run takes one model, but '%s' is a second", argv[optind + 2]);
    options->model = argv[optind + 1];
    return XGRAPH_OK;
}

static xgraph_status act(enum action action, const struct options *options)
{
    if (action == ACTION_RUN)
        TRY(run_model(options));
    else if (action == ACTION_DEVICES)
        TRY(print_devices(options));
    else
        fputs(action == ACTION_HELP ? usage : "xgraph " PROJECT_VERSION "\n", stdout);
    REQUIRE(!fflush(stdout) && !ferror(stdout), XGRAPH_IO_ERROR, "standard output: %s", strerror(errno));
    return XGRAPH_OK;
}

int main(int argc, char **argv)
{
    const char *inputs[argc + 1];
    struct options options = {.inputs = inputs};
    enum action action = ACTION_RUN;
    if (read_arguments(argc, argv, &options, &action)) {
        fprintf(stderr, "xgraph: %s (see xgraph --help)\n", error_message());
        return EXIT_USAGE;
    }
    if (act(action, &options)) {
        fprintf(stderr, "xgraph: %s\n", error_message());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
