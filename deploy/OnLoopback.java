import java.lang.reflect.Field;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.Arrays;

/**
 * Runs a main class with the wildcard address replaced by loopback.
 *
 * <p>Beam's job server, and its servers inside a TaskManager, listen on every interface and have no
 * setting against it. Anyone who reaches them can run code.
 */
public class OnLoopback {
  public static void main(String[] args) throws Exception {
    Field provider = InetAddress.class.getDeclaredField("impl");
    provider.setAccessible(true);
    Object addresses = provider.get(null);
    Field wildcard = addresses.getClass().getDeclaredField("anyLocalAddress");
    wildcard.setAccessible(true);
    wildcard.set(addresses, InetAddress.getLoopbackAddress());
    if (!new InetSocketAddress(0).getAddress().isLoopbackAddress()) {
      throw new IllegalStateException("this Java cannot be kept to loopback");
    }
    Class.forName(args[0])
        .getMethod("main", String[].class)
        .invoke(null, (Object) Arrays.copyOfRange(args, 1, args.length));
  }
}
