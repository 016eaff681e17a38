import java.util.stream.IntStream;

/** Parallel streams that make garbage, for the virtual machine's compiler and collector threads. */
public class Streams {
    public static void main(String[] arguments) {
        System.out.println(IntStream.range(0, 300000).parallel().mapToObj(Integer::toString).distinct().count());
        System.gc();
    }
}
