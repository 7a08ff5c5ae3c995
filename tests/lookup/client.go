// Answers each line of a file with the generated package layout. tests/support/clients.rs has the format,
// and writes the table of functions.
package main

import (
	"bufio"
	"client/layout"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"reflect"
	"sort"
	"strconv"
	"strings"
)

var servers = map[string]*bufio.ReadWriter{}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Returns the reply with bytes, and with strings.
func read(server *bufio.ReadWriter) (any, any) {
	line := must(server.ReadString('\n'))
	number := must(strconv.ParseInt(strings.TrimSpace(line[1:]), 10, 64))
	switch {
	case line[0] == ':':
		return number, int(number)
	case number < 0:
		return []byte(nil), nil
	case line[0] == '$':
		value := make([]byte, number+2)
		must(io.ReadFull(server, value))
		return value[:number], string(value[:number])
	}
	bytes, texts := make([]any, number), make([]any, number)
	for at := range bytes {
		bytes[at], texts[at] = read(server)
	}
	return bytes, texts
}

func shown(answer reflect.Value) string {
	var items []string
	switch kind := answer.Kind(); {
	case kind == reflect.String:
		return fmt.Sprintf("x%x", answer)
	case kind == reflect.Bool || answer.CanInt() || answer.CanFloat():
		return strings.Replace(fmt.Sprint(answer), "+Inf", "inf", 1)
	case answer.IsNil() && (kind != reflect.Slice || answer.Type() == reflect.TypeOf([]byte{})):
		return "none"
	case kind == reflect.Pointer:
		return shown(answer.Elem())
	case answer.Type() == reflect.TypeOf([]byte{}):
		return fmt.Sprintf("x%x", answer.Bytes())
	case kind == reflect.Map:
		for name, value := range answer.Interface().(map[string]string) {
			items = append(items, fmt.Sprintf("%x=%x", name, value))
		}
		sort.Strings(items)
		return "{" + strings.Join(items, ",") + "}"
	}
	for at := 0; at < answer.Len(); at++ {
		items = append(items, shown(answer.Index(at)))
	}
	return "[" + strings.Join(items, ",") + "]"
}

func call(name string, arguments []reflect.Value) (reflect.Value, string) {
	results := reflect.ValueOf(functions[name]).Call(arguments)
	if err, _ := results[1].Interface().(error); errors.Is(err, layout.ErrRefused) {
		return results[0], "refused"
	} else if errors.Is(err, layout.ErrReply) {
		return results[0], "misfit"
	}
	return results[0], shown(results[0])
}

func ask(port, name, command string, cells []string) string {
	var columns []reflect.Value
	for _, cell := range cells {
		columns = append(columns, reflect.ValueOf(string(must(hex.DecodeString(cell)))))
	}
	found, text := call(name, columns)
	if command == "" || text == "refused" {
		return text
	}
	if servers[port] == nil {
		socket := must(net.Dial("tcp", "127.0.0.1:"+port))
		servers[port] = bufio.NewReadWriter(bufio.NewReader(socket), bufio.NewWriter(socket))
	}
	server, located, given := servers[port], found.Interface().([]string), strings.Fields(command)
	words := append(append(given[:1:1], located...), given[1:]...)
	fmt.Fprintf(server, "*%d\r\n", len(words))
	for _, word := range words {
		fmt.Fprintf(server, "$%d\r\n%s\r\n", len(word), word)
	}
	server.Flush()
	bytes, texts := read(server)
	forms := []any{bytes, texts}
	switch command {
	case "HGETALL":
		hash, flat := map[string]string{}, texts.([]any)
		for at := 0; at < len(flat); at += 2 {
			hash[flat[at].(string)] = flat[at+1].(string)
		}
		forms = append(forms, hash)
	case "HMGET":
		hash := map[any]any{}
		for at, value := range texts.([]any) {
			hash[located[at+1]] = value
		}
		forms = append(forms, hash)
	case "SISMEMBER":
		forms = append(forms, texts == 1)
	case "ZSCORE":
		if texts != nil {
			forms = append(forms, must(strconv.ParseFloat(texts.(string), 64)))
		}
	}
	for at := range forms {
		reply := reflect.ValueOf(&forms[at]).Elem()
		_, answer := call(strings.Replace(name, "locate", "answer", 1), append([]reflect.Value{reply}, columns...))
		if at > 0 && answer != text {
			return text + " or " + answer
		}
		text = answer
	}
	return text
}

func main() {
	lines := strings.Split(string(must(os.ReadFile(os.Args[1]))), "\n")
	for _, line := range lines[:len(lines)-1] {
		cells := strings.Split(line, "\t")
		fmt.Println(ask(cells[0], cells[1], cells[2], cells[3:]))
	}
}
