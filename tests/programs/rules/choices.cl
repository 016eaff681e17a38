/* Each kernel's name says whether it needs `in` while `n` is positive, only while `uses` is too, or only while both are
 * large. The others may work without it. An unclear one is of the second or third sort, but only some forms of its
 * code show that. */
#define NUMBER int
#define PRODUCT (uses * n)
#define TILE 4
#define TWICE_TILE (2 * TILE)
#define PICK(a, b) (uses ? (a) : (b))
#define SECOND(a, b) (b)
#define LEAVE_IF_IDLE \
    if (!uses)        \
    return
#define TAKE_OTHER in = other
#define ONE_MORE n + 1
#define SMALL -1e-6f
#define AREA 64 * 64
#define SHARED local
#define PACKED __attribute__((packed))
#ifdef FIXED
#define LIMIT 16
#else
enum { LIMIT = 0 };
#endif
#define HELPER static __attribute__((noinline))

struct sizes {
    int first;
    float weight;
    long third;
};

typedef struct {
    int pair[2], third, fourth;
} counts;

struct tight {
    short tag;
    int count;
    short rest;
} PACKED;

HELPER void use_up(int *count)
{
    *count -= 1;
}

HELPER global const int *pick(global const int *a, global const int *b, int first)
{
    return first ? a : b;
}

HELPER int first_and_maybe_second(global const int *a, global const int *b, int both)
{
    return *a + (both ? *b : 0);
}

HELPER int either_width(global const void *from, int is_wide)
{
    if (is_wide)
        return *(global const int *)from;
    return ((global const char *)from)[1];
}

HELPER int below(global const int *from, int at, int count)
{
    return at < count ? from[at] : 0;
}

HELPER void replace(global const int **pointer, global const int *by, int keeps)
{
    if (!keeps)
        *pointer = by;
}

kernel void needs_straight(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = n * in[i];
}

kernel void needs_bounded(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < n)
        out[i] = in[i];
}

kernel void if_positive_returning_early(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i >= n || i >= uses)
        return;
    out[i] = in[i];
}

kernel void if_positive_below_a_product(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int count = uses * n;
    if (i < count)
        out[i] = in[i];
}

kernel void may_skip_from_an_offset(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = uses + get_global_id(0);
    if (i < n)
        out[i] = uses * in[i];
}

kernel void needs_by_what_is_left(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int bias = uses + 1;
    int left = n - i;
    if (left > 0)
        out[i] = in[i] + bias;
}

kernel void if_positive_below_a_macro(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < PRODUCT)
        out[i] = in[i];
}

kernel void may_skip_below_what_a_function_gives(global const int *in, global const int *other, global int *out,
                                                 int uses, int n)
{
    int i = get_global_id(0);
    if (i < clamp(uses, 0, n))
        out[i] = in[i];
}

kernel void if_positive_in_two_dimensions(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    int j = get_global_id(1);
    if (i < n && j < uses)
        out[i] = in[j];
}

kernel void needs_striding(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    for (int j = i; j < n; j += get_global_size(0))
        out[j] = in[j];
}

kernel void needs_after_a_loop(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    for (int j = 0; j < uses; j++) {
        if (other[j])
            break;
        out[j] = 0;
    }
    out[i] = in[i];
}

kernel void needs_in_both_arms(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (uses)
        out[i] = in[i];
    else
        out[0] = in[n] + 1;
}

kernel void needs_through_a_variable(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    global const int *from = in + i;
    out[i] = *from + other[i];
}

kernel void needs_through_a_cast(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = *(global const char *)(in + i) + ((global const char *)other)[i];
}

kernel void needs_through_a_helper(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = first_and_maybe_second(in, other, uses);
}

kernel void needs_in_each_way_of_a_helper(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    out[i] = either_width(&in[i], uses);
}

kernel void needs_through_a_builtin(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = vload2(0, in).x;
}

kernel void needs_beside_a_number(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    NUMBER value = TWICE_TILE * in[i];
    out[i] = value;
}

kernel void needs_a_table(constant int *in, global int *out)
{
    *out = in[get_global_id(0)];
}

kernel void needs_an_image(read_only image2d_t in, sampler_t sampler, write_only image2d_t out, int n)
{
    int i = get_global_id(0);
    if (i < n)
        write_imagei(out, (int2)(i, 0), read_imagei(in, sampler, (int2)(i, 0)));
}

kernel void may_skip_selected(global const int *in, global const int *other, global int *out, int uses, int n)
{
    *out = *(uses ? in : other);
}

kernel void may_skip_indexed(global const int *in, global const int *other, global int *out, int uses, int n)
{
    global const int *both[] = {in, other};
    *out = *both[uses];
}

kernel void if_positive_optional(global const int *in, global const int *other, global int *out, int uses, int n)
{
    if (uses > 0)
        *out += *in;
}

kernel void if_positive_optional_within_bounds(global const int *in, global const int *other, global int *out, int uses,
                                               int n)
{
    int i = get_global_id(0);
    if (i < n && uses)
        out[i] = in[i];
}

kernel void may_skip_below_a_number(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (n < uses)
        out[i] = in[i];
}

kernel void if_positive_looped(global const int *in, global const int *other, global int *out, int uses, int n)
{
    for (int j = 0; j < uses; j++)
        *out += in[j];
}

kernel void if_positive_looped_after_work(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    out[i] = other[i];
    for (int j = i; j < uses; j += n)
        out[j] += in[j];
}

kernel void if_positive_looped_until_a_break(global const int *in, global const int *other, global int *out, int uses,
                                             int n)
{
    for (int j = 0; j < 4; j++) {
        if (j >= uses)
            break;
        out[j] = in[j];
    }
}

kernel void if_positive_with_a_count_of_its_own(global const int *in, global const int *other, global int *out,
                                                int uses, int n)
{
    int i = get_global_id(0);
    if (i < uses)
        out[i] = in[i];
    if (i < n)
        out[i] += other[i];
}

kernel void may_skip_with_a_count_in_memory(global const int *in, global const int *other, global int *out, int uses,
                                            int n)
{
    int i = get_global_id(0);
    if (i < *other)
        out[i] = in[i];
}

kernel void if_positive_with_work_past_the_bound(global const int *in, global const int *other, global int *out,
                                                 int uses, int n)
{
    int i = get_global_id(0);
    if (i >= uses) {
        out[i] = 0;
        return;
    }
    out[i] = in[i];
}

kernel void may_skip_by_a_helper_that_picks(global const int *in, global const int *other, global int *out, int uses,
                                            int n)
{
    int i = get_global_id(0);
    out[i] = pick(in, other, uses)[i];
}

kernel void if_positive_by_a_helper_that_reads(global const int *in, global const int *other, global int *out, int uses,
                                               int n)
{
    int i = get_global_id(0);
    out[i] = first_and_maybe_second(other, in, uses);
}

kernel void if_positive_by_a_helper_with_a_bound(global const int *in, global const int *other, global int *out,
                                                 int uses, int n)
{
    int i = get_global_id(0);
    out[i] = below(in, i, uses);
}

kernel void may_skip_by_a_helper_that_swaps(global const int *in, global const int *other, global int *out, int uses,
                                            int n)
{
    int i = get_global_id(0);
    replace(&in, other, uses);
    out[i] = in[i];
}

kernel void unclear_by_a_macro_that_picks(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    out[i] = PICK(in[i], other[i]);
}

kernel void may_skip_by_a_macro_that_drops(global const int *in, global const int *other, global int *out, int uses,
                                           int n)
{
    int i = get_global_id(0);
    out[i] = SECOND(in[i], other[i]);
}

kernel void unclear_by_a_macro_that_leaves(global const int *in, global const int *other, global int *out, int uses,
                                           int n)
{
    int i = get_global_id(0);
    LEAVE_IF_IDLE;
    out[i] = in[i];
}

kernel void may_skip_by_a_macro_that_swaps(global const int *in, global const int *other, global int *out, int uses,
                                           int n)
{
    int i = get_global_id(0);
    TAKE_OTHER;
    out[i] = in[i];
}

kernel void unclear_by_a_macro_of_the_options(global const int *in, global const int *other, global int *out, int uses,
                                              int n)
{
    int i = get_global_id(0);
    out[i] = 0;
    LEAVE_BY_OPTION;
    out[i] = in[i];
}

kernel void may_skip_for_a_pointer_from_memory(global const int *in, global const int *other, global int *out, int uses,
                                               int n)
{
    int i = get_global_id(0);
    global const int *from = *(global const int *global const *)other;
    if (uses)
        from = in;
    out[i] = from[i];
}

kernel void may_skip_for_a_table(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    const int table[] = {n, 2};
    out[i] = (uses ? (const int *)in : table)[i & 1];
}

kernel void may_skip_replaced(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    global const int *from = in;
    if (!uses)
        from = other;
    out[i] = from[i];
}

kernel void may_skip_by_its_distance(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = (in + (other - in) * !uses)[i];
}

kernel void may_skip_shadowed(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    {
        global const int *in = other;
        out[i] = in[i];
    }
}

kernel void if_positive_addressed(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    global const int *from = &in[i];
    if (uses)
        out[i] = *from;
}

kernel void unclear_a_row(global const int (*in)[4], global int *out, int uses)
{
    global const int *row = in[1];
    if (uses)
        *out = *row;
}

kernel void may_skip_measured(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = sizeof in[i] + sizeof(*in);
}

kernel void may_skip_stored(global const int *in, global const int *other, global int *out, int uses, int n)
{
    *(global const int *global *)out = in;
}

kernel void may_skip_copied_with_no_length(global const int *in, global const int *other, global int *out, int uses,
                                           int n)
{
    int i = get_global_id(0);
    local int tile[4];
    event_t done = async_work_group_copy(tile, in, uses, 0);
    wait_group_events(1, &done);
    out[i] = tile[0];
}

kernel void unclear_behind_a_comma(global const int *in, global const int *other, global int *out, int uses, int n)
{
    *out = uses ? n++, *in : *other;
}

kernel void if_positive_behind_an_or(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = !uses || in[i];
}

kernel void unclear_jumped_over(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (!uses)
        goto end;
    out[i] = in[i];
end:
    out[0] = 1;
}

kernel void unclear_switched(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    switch (uses) {
    case 0:
        break;
    default:
        out[i] = in[i];
    }
}

kernel void if_large_below_one_less(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < n - 1)
        out[i] = in[i];
}

kernel void if_large_from_the_second(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i + 1 < n)
        out[i] = in[i];
}

kernel void if_large_below_a_quarter(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < n / 4)
        out[i] = in[i];
}

kernel void may_skip_before_a_start(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < n)
        return;
    out[i] = in[i];
}

kernel void unclear_if_large_counted_down(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    n--;
    if (i < n)
        out[i] = in[i];
}

kernel void may_skip_counted_down_by_a_helper(global const int *in, global const int *other, global int *out, int uses,
                                              int n)
{
    int i = get_global_id(0);
    use_up(&n);
    if (i < n)
        out[i] = in[i];
}

kernel void unclear_if_large_counted_down_through_a_pointer(global const int *in, global const int *other,
                                                            global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int count, *at = &count;
    count = n;
    *at -= 1;
    if (i < count)
        out[i] = in[i];
}

kernel void unclear_if_large_shifted(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    n >>= 1;
    if (i < n)
        out[i] = in[i];
}

kernel void unclear_if_large_counted_down_in_a_loop(global const int *in, global const int *other, global int *out,
                                                    int uses, int n)
{
    int i = get_global_id(0);
    for (int j = 0; j < 3; j++)
        if (j)
            n--;
    if (n > 0)
        out[i] = in[i];
}

kernel void may_skip_in_a_later_round(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    for (int j = 0; j < n; j++)
        if (j > 0 && other[j])
            return;
    out[i] = in[i];
}

kernel void may_skip_set_in_one_arm(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int count = 0;
    if (*other)
        count = n;
    if (i < count)
        out[i] = in[i];
}

kernel void unclear_if_large_by_a_macro_with_no_parentheses(global const int *in, global const int *other,
                                                            global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i * ONE_MORE < uses)
        out[i] = in[i];
}

kernel void may_skip_below_a_fraction(global const int *in, global const int *other, global int *out, float uses, int n)
{
    int i = get_global_id(0);
    if (i < (int)uses)
        out[i] = in[i];
}

kernel void may_skip_behind_an_idle_loop(global const int *in, global const int *other, global int *out, int uses,
                                         int n)
{
    int i = get_global_id(0);
    if (i >= n)
        while (uses--) {
            *out += 1;
        }
    if (*other)
        return;
    out[i] = in[i];
}

kernel void may_skip_in_a_nested_choice(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = i > 0 ? n ? in[i] : in[0] : 1;
}

kernel void needs_in_a_choice(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    out[i] = i < n ? in[i] : 0;
}

kernel void needs_behind_an_and(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i < n && in[i])
        *out = 1;
}

kernel void needs_at_a_position(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int2 at = (int2)(i, get_global_id(1));
    if (at.x < n && at.y < n)
        out[at.y] = in[at.x];
}

kernel void needs_counting_from_later(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int j;
    for (j = 0; j < n; j++)
        out[i] += in[j];
}

kernel void if_positive_in_a_structure(global const int *in, global const int *other, global int *out,
                                       struct sizes uses, int n)
{
    int i = get_global_id(0);
    if (i < uses.first)
        out[i] = in[i];
}

kernel void if_positive_further_in_a_structure(global const int *in, global const int *other, global int *out,
                                               struct sizes uses, int n)
{
    int i = get_global_id(0);
    if (i < uses.third)
        out[i] = in[i];
}

kernel void if_positive_behind_an_array(global const int *in, global const int *other, global int *out, counts uses,
                                        int n)
{
    int i = get_global_id(0);
    if (i < uses.third)
        out[i] = in[i];
}

kernel void needs_beside_a_zero_in_a_structure(global const int *in, global const int *other, global int *out,
                                               counts uses, int n)
{
    int i = get_global_id(0);
    if (i < uses.fourth)
        out[i] = in[i];
}

kernel void if_positive_in_a_vector(global const int *in, global const int *other, global int *out, int4 uses, int n)
{
    int i = get_global_id(0);
    if (i < uses.z)
        out[i] = in[i];
}

kernel void needs_beside_a_zero_in_a_vector(global const int *in, global const int *other, global int *out, int4 uses,
                                            int n)
{
    int i = get_global_id(0);
    if (i < uses.y)
        out[i] = in[i];
}

kernel void unclear_if_large_with_a_changed_structure(global const int *in, global const int *other, global int *out,
                                                      counts uses, int n)
{
    int i = get_global_id(0);
    uses.fourth--;
    if (i < uses.fourth)
        out[i] = in[i];
}

kernel void may_skip_by_a_count_of_the_group(global const int *in, global const int *other, global int *out, int uses,
                                             int n)
{
    int i = get_global_id(0);
    SHARED int count;
    count = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (i > 0)
        count = 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!count)
        out[i] = in[i];
}

kernel void may_skip_below_a_macro_that_is_none(global const int *in, global const int *other, global int *out,
                                                int uses, int n)
{
    int i = get_global_id(0);
    if (i < LIMIT)
        out[i] = in[i];
}

kernel void may_skip_in_a_packed_structure(global const int *in, global const int *other, global int *out,
                                           struct tight uses, int n)
{
    int i = get_global_id(0);
    if (i < uses.count)
        out[i] = in[i];
}

kernel void may_skip_narrowed(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    uchar low = n;
    if (low)
        out[i] = in[i];
}

kernel void may_skip_cast_to_a_byte(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if ((uchar)n)
        out[i] = in[i];
}

kernel void may_skip_beside_an_exponent(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i * 1e+3f > 0)
        out[i] = in[i];
}

kernel void may_skip_behind_a_cast_and_a_sign(global const int *in, global const int *other, global int *out, int uses,
                                              int n)
{
    int i = get_global_id(0);
    if (i * (int)+n)
        out[i] = in[i];
}

kernel void may_skip_by_a_byte_of_a_number(global const int *in, global const int *other, global int *out, int uses,
                                           int n)
{
    int i = get_global_id(0);
    int whole = n;
    uchar4 bytes = *(uchar4 *)&whole;
    if (bytes.y)
        out[i] = in[i];
}

kernel void may_skip_replaced_in_parentheses(global const int *in, global const int *other, global int *out, int uses,
                                             int n)
{
    int i = get_global_id(0);
    (in) = other;
    out[i] = in[i];
}

kernel void may_skip_shadowed_after_a_comma(global const int *in, global const int *other, global int *out, int uses,
                                            int n)
{
    int i = get_global_id(0);
    {
        int first = 1, in[2];
        in[0] = first;
        *out = in[0];
    }
}

kernel void may_skip_below_a_shadow(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    {
        int n __attribute__((unused)) = 0;
        if (n)
            out[i] = in[i];
    }
}

kernel void needs_beside_constants(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    float scale = SMALL * AREA;
    if (i < n)
        out[i] = scale * in[i];
}

kernel void needs_after_scaling(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    int at = i, step = 4;
    if (at * step < n)
        out[i] = in[i];
}

kernel void needs_up_to_the_last(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    if (i <= n - 1)
        out[i] = in[i];
}

kernel void if_positive_below_the_smaller(global const int *in, global const int *other, global int *out, int uses,
                                          int n)
{
    int i = get_global_id(0);
    if (mad24(i, 2, i) < min(n, uses))
        out[i] = in[i];
}

kernel void may_skip_below_a_large_difference(global const int *in, global const int *other, global int *out, int uses,
                                              int n)
{
    int i = get_global_id(0);
    if (i < n - 64)
        out[i] = in[i];
}

kernel void may_skip_above_truth(global const int *in, global const int *other, global int *out, int uses, int n)
{
    int i = get_global_id(0);
    bool some = n;
    if (some > 1 + i)
        out[i] = in[i];
}

kernel void may_skip_by_a_macro_that_divides(global const int *in, global const int *other, global int *out, int uses,
                                             int n)
{
    int i = get_global_id(0);
    if (64 / AREA)
        return;
    out[i] = in[i];
}

kernel void may_skip_by_a_half(global const int *in, global int *out)
{
    float x = get_global_id(0);
    if ((x + 1) / 2)
        return;
    *out = *in;
}

kernel void may_skip_by_a_narrowed_count(global const int *in, global int *out, uint n)
{
    short count = n;
    if (count > 0)
        *out = *in;
}

kernel void may_skip_by_an_unpacked_field(global const int *in, global int *out, uint n)
{
    uint high = n << 8;
    if (high >> 8)
        *out = *in;
}

kernel void may_skip_by_a_hash(global const int *in, global int *out, uint n)
{
    if ((n * 1664525U + 1013904223U) >> 30)
        *out = *in;
}
