import com.sun.jna.Function;
import com.sun.jna.ptr.PointerByReference;

/** Leaks a context through JNA. */
public class Leaks {
    static void call(String name, Object... arguments) {
        Function.getFunction("OpenCL", name).invokeVoid(arguments);
    }

    public static void main(String[] words) {
        var platform = new PointerByReference();
        var device = new PointerByReference();
        call("clGetPlatformIDs", 1, platform, null);
        call("clGetDeviceIDs", platform.getValue(), 0xFFFFFFFFL, 1, device, null);
        call("clCreateContext", null, 1, device, null, null, null);
    }
}
