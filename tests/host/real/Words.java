// Work for a JVM: count words on several threads, with enough garbage for the collector to run.
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.TreeMap;
import java.util.stream.Collectors;

public class Words {
  public static void main(String[] arguments) throws Exception {
    var counts = Files.readAllLines(Path.of(arguments[0])).parallelStream()
        .flatMap(line -> Arrays.stream(line.split(" ")))
        .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()));
    System.out.println(counts.size() + " " + counts.firstEntry() + " " + counts.hashCode());
  }
}
