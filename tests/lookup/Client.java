// Answers each line of a file with the generated Layout.java. tests/support/clients.rs has the format.

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationTargetException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;

final class Client {
    private static final HexFormat HEX = HexFormat.of();
    private static final Map<String, Socket> SERVERS = new HashMap<>();

    private static Object read(InputStream server) throws IOException {
        int kind = server.read();
        var line = new StringBuilder();
        for (int next; (next = server.read()) != '\n'; ) line.append((char) next);
        long number = Long.parseLong(line.toString().trim());
        if (kind == ':') return number;
        if (number < 0) return null;
        if (kind == '$') return Arrays.copyOf(server.readNBytes((int) number + 2), (int) number);
        var items = new ArrayList<Object>();
        while (items.size() < number) items.add(read(server));
        return items;
    }

    private static Object asText(Object reply) {
        if (reply instanceof List<?> list) return list.stream().map(Client::asText).toArray();
        return reply instanceof byte[] bytes && new String(bytes, UTF_8).indexOf(0xfffd) < 0 ? new String(bytes, UTF_8) : reply;
    }

    private static String shown(Object answer) {
        if (answer instanceof byte[] bytes) return "x" + HEX.formatHex(bytes);
        if (answer instanceof Object[] array) return shown(Arrays.asList(array));
        if (answer instanceof List<?> list) return "[" + String.join(",", list.stream().map(Client::shown).toList()) + "]";
        if (!(answer instanceof Map<?, ?> row)) return answer == null ? "none" : answer.toString().replace("Infinity", "inf");
        var pairs = new TreeSet<String>();
        row.forEach((name, value) -> pairs.add(HEX.formatHex(((String) name).getBytes(UTF_8)) + "=" + HEX.formatHex((byte[]) value)));
        return "{" + String.join(",", pairs) + "}";
    }

    private static Object call(String name, List<Object> arguments) throws ReflectiveOperationException {
        Class<?>[] types = new Class<?>[arguments.size()];
        Arrays.fill(types, byte[].class);
        if (name.startsWith("answer")) types[0] = Object.class;
        return Layout.class.getMethod(name, types).invoke(null, arguments.toArray());
    }

    private static String ask(String[] cells) throws IOException, ReflectiveOperationException {
        var arguments = new ArrayList<Object>(Arrays.stream(cells).skip(3).map(HEX::parseHex).toList());
        Object found = call(cells[1], arguments);
        if (cells[2].isEmpty()) return shown(found);
        byte[][] located = (byte[][]) found;
        var words = new ArrayList<byte[]>(Arrays.stream(cells[2].split(" ")).map(String::getBytes).toList());
        words.addAll(1, Arrays.asList(located));
        var request = new ByteArrayOutputStream();
        request.write(("*" + words.size() + "\r\n").getBytes());
        for (byte[] word : words) {
            request.write(("$" + word.length + "\r\n").getBytes());
            request.write(word);
            request.write("\r\n".getBytes());
        }
        if (!SERVERS.containsKey(cells[0])) SERVERS.put(cells[0], new Socket("127.0.0.1", Integer.parseInt(cells[0])));
        request.writeTo(SERVERS.get(cells[0]).getOutputStream());
        Object reply = read(new BufferedInputStream(SERVERS.get(cells[0]).getInputStream()));

        var forms = new ArrayList<Object>(Arrays.asList(reply, asText(reply)));
        if (cells[2].startsWith("H") && reply instanceof List<?> list) {
            var hash = new HashMap<Object, Object>();
            if (cells[2].equals("HMGET")) for (int at = 0; at < list.size(); at++) hash.put(located[at + 1], list.get(at));
            else for (int at = 0; at < list.size(); at += 2) hash.put(asText(list.get(at)), list.get(at + 1));
            forms.add(hash);
        }
        if (cells[2].equals("SISMEMBER")) forms.add(reply.equals(1L));
        if (cells[2].equals("ZSCORE") && reply != null) forms.add(Double.valueOf(asText(reply).toString().replace("inf", "Infinity")));
        var answers = new TreeSet<String>();
        arguments.add(0, null);
        for (Object form : forms) {
            arguments.set(0, form);
            answers.add(shown(call(cells[1].replace("locate", "answer"), arguments)));
        }
        return String.join(" or ", answers);
    }

    public static void main(String[] args) throws IOException, ReflectiveOperationException {
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            try {
                System.out.println(ask(line.split("\t", -1)));
            } catch (InvocationTargetException thrown) {
                if (thrown.getCause() instanceof IllegalArgumentException) System.out.println("refused");
                else if (thrown.getCause() instanceof IllegalStateException) System.out.println("misfit");
                else throw thrown;
            }
        }
    }
}
