// expect: host-race
// An upload waits for the event of a command that is already submitted, and the host changes the upload's source.
// SYCL's legacy Level Zero adapter gives such an upload on an in-order queue.
// build: gcc -g -O1 -Wall -Wextra -I$CASES $SRC -lze_loader -pthread
// env: ZE_ENABLE_ALT_DRIVERS=$ZE_TEST_DRIVER
#include "ze_case.h"

int main(int argc, char **argv)
{
    int bug = is_bug(argc, argv);
    const unsigned char five = 5;
    static volatile int source = 1;
    env e = env_open();
    unsigned char *staged = new_block(&e), *target = new_block(&e);
    flag filled = new_flag(&e), sent = new_flag(&e);

    CK(zeCommandListAppendMemoryFill(e.list, staged, &five, 1, BYTES, filled.event, 0, NULL));
    CK(zeCommandListAppendMemoryCopy(e.list, target, (void *)&source, sizeof source, sent.event, 1,
                                     &filled.event)); /* HERE */
    if (!bug)
        await(sent);
    source = 2;
    await(sent);
    EXPECT(target[0] == 1);

    drop(filled);
    drop(sent);
    CK(zeMemFree(e.ctx, staged));
    CK(zeMemFree(e.ctx, target));
    env_close(&e);
    return case_status;
}
