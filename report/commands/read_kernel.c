/* Answers the preload: see kernel_answer.h. */
#include "report/base/escape.h"
#include "report/commands/commands.h"
#include "report/kernels/images.h"

#include <stdlib.h>

int command_read_kernel(char **words)
{
    static struct kernel_answer answer;
    static struct listing listing;
    struct bytes image;
    if (!words[0] || !words[1] || !read_file("/dev/stdin", INT_MAX, &image)) {
        complain(KERNEL_FLAG " is for xpusan's own use");
        return EXIT_OWN_FAILURE;
    }
    const char *failure = read_image(&listing, image, words[0], strtoul(words[1], NULL, 10));
    free(image.data);
    if (!failure && !follow_listing(&listing, &answer))
        failure = "it is too large";
    snprintf(answer.failure, sizeof answer.failure, "%s", failure ? failure : "");
    fwrite(&answer, sizeof answer, 1, stdout);
    return 0;
}
