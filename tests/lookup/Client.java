// Looks up each record of a file with the generated Layout.java: Client PORT FILE.

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;

final class Client {
    public static void main(String[] args) throws IOException {
        try (var server = new Socket("127.0.0.1", Integer.parseInt(args[0]))) {
            var requests = new BufferedOutputStream(server.getOutputStream());
            var replies = new BufferedReader(new InputStreamReader(server.getInputStream()));
            for (String line : Files.readAllLines(Path.of(args[1]))) {
                String[] columns = line.split("\t");
                byte[][] words;
                try {
                    words = Layout.locate(columns[0], columns[1], columns[2], columns[3]);
                } catch (IllegalArgumentException refusal) {
                    System.out.println("refused");
                    continue;
                }
                requests.write("*3\r\n$4\r\nHGET\r\n".getBytes());
                for (byte[] word : words) {
                    requests.write(("$" + word.length + "\r\n").getBytes());
                    requests.write(word);
                    requests.write("\r\n".getBytes());
                }
                requests.flush();
                String value = replies.readLine().equals("$-1") ? "missing" : replies.readLine();
                System.out.println(Layout.shard(columns[1]) + " " + value);
            }
        }
    }
}
