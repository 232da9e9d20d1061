#include "fuzz/sources/builtin_seeds.h"

#define SEED(name, text)                                                                           \
    {                                                                                              \
        name,                                                                                      \
        {                                                                                          \
            (const uint8_t *)(text), sizeof(text) - 1                                              \
        }                                                                                          \
    }

/* clang-format off */
static const struct builtin_seed seeds[] = {
    SEED("text.txt",
        "some text 123\n"
        "and a second line\n"),
    SEED("image.jpg",
        /* start, JFIF */
        "\377\330\377\340\0\20JFIF\0\1\1\0\0\1\0\1\0\0"
        /* Exif: main, camera and GPS directories */
        "\377\341\0~Exif\0\0II*\0\10\0\0\0\4\0\17\1\2\0\4\0\0\0abc\0\22\1\3\0\1\0\0\0\1\0\0\0"
        "i\207\4\0\1\0\0\0>\0\0\0%\210\4\0\1\0\0\0d\0\0\0\0\0\0\0\2\0\232\202\5\0\1\0\0\0\\\0"
        "\0\0\2\240\4\0\1\0\0\0\10\0\0\0\0\0\0\0\1\0\0\0<\0\0\0\1\0\1\0\2\0\2\0\0\0N\0\0\0\0"
        "\0\0\0"
        /* comment */
        "\377\376\0\6note"
        /* quantization table */
        "\377\333\0C\0AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
        /* 8x8, three components */
        "\377\300\0\21\10\0\10\0\10\3\1\21\0\2\21\0\3\21\0"
        /* Huffman tables */
        "\377\304\0(\0\1\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\2\20\1\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\0\1"
        /* scan, end */
        "\377\332\0\14\3\1\0\2\0\3\0\0?\0\272\17\377\331"),
    SEED("image.png",
        /* signature */
        "\211PNG\r\n\32\n"
        /* 2x2, RGB */
        "\0\0\0\rIHDR\0\0\0\2\0\0\0\2\10\2\0\0\0\375\324\232s"
        "\0\0\0\7tEXtTitle\0x)~M:"
        "\0\0\0\31IDATx\1\1\16\0\361\377\0abcdef\1ghijkl!\26\4\320\354n\206\221"
        "\0\0\0\0IEND\256B`\202"),
    SEED("image.gif",
        /* 1x1, two colours */
        "GIF89a\1\0\1\0\200\0\0\0\0\0\377\377\377"
        /* graphic control */
        "!\371\4\0\0\0\0\0"
        /* image, end */
        ",\0\0\0\0\1\0\1\0\0\2\2D\1\0;"),
    SEED("image.bmp",
        /* file header */
        "BMF\0\0\0\0\0\0\0006\0\0\0"
        /* 2x2, 24 bits */
        "(\0\0\0\2\0\0\0\2\0\0\0\1\0\30\0\0\0\0\0\20\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "abcdef\0\0ghijkl\0\0"),
    SEED("image.tif",
        /* header, 2x2 grey pixels */
        "II*\0\14\0\0\0abcd"
        /* one directory */
        "\n\0\0\1\3\0\1\0\0\0\2\0\0\0\1\1\3\0\1\0\0\0\2\0\0\0\2\1\3\0\1\0\0\0\10\0\0\0\3\1\3"
        "\0\1\0\0\0\1\0\0\0\6\1\3\0\1\0\0\0\1\0\0\0\21\1\4\0\1\0\0\0\10\0\0\0\25\1\3\0\1\0\0"
        "\0\1\0\0\0\26\1\3\0\1\0\0\0\2\0\0\0\27\1\4\0\1\0\0\0\4\0\0\0\34\1\3\0\1\0\0\0\1\0\0"
        "\0\0\0\0\0"),
    SEED("image.ppm",
        "P6\n"
        "2 2\n"
        "255\n"
        "abcdefghijkl"),
    SEED("image.webp",
        /* lossless, 1x1 */
        "RIFF\26\0\0\0WEBPVP8L\11\0\0\0/\0\0\0\0\210\210\376\7\0"),
    SEED("sound.wav",
        "RIFF4\0\0\0WAVE"
        /* PCM, mono, 16 bits */
        "fmt \20\0\0\0\1\0\1\0@\37\0\0\200>\0\0\2\0\20\0"
        "data\20\0\0\0abcdefghijklmnop"),
    SEED("sound.mp3",
        /* ID3v2 title */
        "ID3\3\0\0\0\0\0\14TIT2\0\0\0\2\0\0\0x"
        /* silent MPEG-2 layer III frames */
        "\377\363\24\300\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\377\363\24\300\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\377\363\24\300\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\377\363\24\300\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
    SEED("object.o",
        /* ELF header: relocatable, x86-64 */
        "\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\1\0>\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\230\0"
        "\0\0\0\0\0\0\0\0\0\0@\0\0\0\0\0@\0\4\0\3\0"
        /* .text */
        "UH\211\3451\300]\303"
        /* .symtab */
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\27\0\0\0\22\0\1\0\0\0\0\0\0\0\0\0"
        "\10\0\0\0\0\0\0\0"
        /* .strtab */
        "\0.text\0.symtab\0.strtab\0f\0\0\0\0\0\0\0\0"
        /* section headers */
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\1\0\0\0\1\0\0\0\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0@\0\0\0\0\0\0\0\10\0\0\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\7\0\0\0\2\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0H\0\0\0\0\0\0\0000\0\0\0\0\0\0\0\3\0"
        "\0\0\1\0\0\0\10\0\0\0\0\0\0\0\30\0\0\0\0\0\0\0"
        "\17\0\0\0\3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0x\0\0\0\0\0\0\0 \0\0\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
    SEED("text.gz",
        /* header with a name */
        "\37\213\10\10\0\0\0\0\0\3a\0"
        /* deflated text */
        "+\316\317MU(I\255(\321Q(\2061\271\0"
        /* checksum, size */
        ",\4\355\210\25\0\0\0"),
    SEED("text.bz2",
        "BZh11AY&SY\204\277\252(\0\0\7Q\200\0\20@\4\2\2\214@ \0!(\11\372\220\203&!\274+I<\""
        "\361B|]\311\24\341BB\22\376\250\240"),
    SEED("text.xz",
        "\3757zXZ\0\0\1i\"\3366\2\0!\1\14\0\0\0\217\230A\234\340\0\24\0\22]\0009\233\311\362"
        "\347P\270\305\342\\\302\340X:\272\220@\0\0\0\0,\4\355\210\0\1*\25\350\2350\"\220B"
        "\231\r\1\0\0\0\0\1YZ"),
    SEED("archive.zip",
        /* one deflated file */
        "PK\3\4\24\0\0\0\10\0\0\0!\0,\4\355\210\20\0\0\0\25\0\0\0\1\0\0\0a+\316\317MU(I\255("
        "\321Q(\2061\271\0"
        /* central directory */
        "PK\1\2\24\0\24\0\0\0\10\0\0\0!\0,\4\355\210\20\0\0\0\25\0\0\0\1\0\0\0\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\0a"
        /* its end */
        "PK\5\6\0\0\0\0\1\0\1\0/\0\0\0/\0\0\0\0\0"),
    SEED("packets.pcap",
        /* header: Ethernet */
        "\324\303\262\241\2\0\4\0\0\0\0\0\0\0\0\0\377\377\0\0\1\0\0\0"
        /* a DNS query */
        "\0\0\0\0\0\0\0\0=\0\0\0=\0\0\0\2\0\0\0\0\1\2\0\0\0\0\2\10\0E\0\0/\0\1\0\0@\21\0\0"
        "\300\0\2\1\300\0\2\2\4\0\0005\0\33\0\0\0\1\1\0\0\1\0\0\0\0\0\0\1a\0\0\1\0\1"),
    SEED("page.pdf",
        "%PDF-1.4\n"
        "1 0 obj<</Type/Catalog/Pages 2 0 R>> endobj\n"
        "2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n"
        "3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 9 9]/Contents 4 0 R\n"
        "/Resources<</XObject<</I 5 0 R>>\n"
        "/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>>> endobj\n"
        "4 0 obj<</Length 46>>stream\n"
        "q 9 0 0 9 0 0 cm /I Do Q BT /F 9 Tf (Hi) Tj ET\n"
        "endstream endobj\n"
        "5 0 obj<</Subtype/Image/Width 2/Height 2/BitsPerComponent 8\n"
        "/ColorSpace/DeviceGray/Length 4>>stream\n"
        "abcd\n"
        "endstream endobj\n"
        "xref\n"
        "0 6\n"
        "0000000000 65535 f \n"
        "0000000009 00000 n \n"
        "0000000053 00000 n \n"
        "0000000103 00000 n \n"
        "0000000270 00000 n \n"
        "0000000362 00000 n \n"
        "trailer<</Size 6/Root 1 0 R>>\n"
        "startxref\n"
        "484\n"
        "%%EOF\n"),
    SEED("data.json",
        "{\"a\": [1, -2.5e3, true, false, null], \"b\": {\"c\": \"d\\n\\u00e9\"}}\n"),
    SEED("data.xml",
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<!DOCTYPE a [<!ELEMENT a ANY><!ATTLIST a b CDATA \"c\"><!ENTITY e \"f\">]>\n"
        "<a xmlns:n=\"u\" b='c'><!-- d --><n:g/>&e;&#65;<![CDATA[h]]><?i j?></a>\n"),
    SEED("data.yaml",
        "%YAML 1.1\n"
        "---\n"
        "a: &x [1, \"b\", {c: 'd'}]\n"
        "e:\n"
        "  - !!str f # g\n"
        "  - *x\n"
        "h: |\n"
        "  i\n"),
    SEED("data.ini",
        "# note\n"
        "[section]\n"
        "name = \"text\"\n"
        "number = 12\n"),
    SEED("data.csv",
        "a,b,c\n"
        "1,2.5,\"d, e\"\n"),
    SEED("page.html",
        "<!DOCTYPE html><html><head><title>a</title></head>\n"
        "<body><p class=\"b\">c &amp; <a href=\"d\">e</a></p></body></html>\n"),
    SEED("page.md",
        "# a\n"
        "\n"
        "*b* [c](d) `e`\n"
        "\n"
        "- f\n"
        "> g\n"),
    SEED("source.c",
        "#include <a.h>\n"
        "#define B 1\n"
        "typedef struct s { int x; } t;\n"
        "static int f(t *p, char c[]) { return p->x ? f(p, \"d\") : 'e'; }\n"
        "int main(void) { /* g */ for (int i = 0; i < B; i++) f(0, 0); }\n"),
    SEED("script.js",
        "function f(a) { return a.length + 1; }\n"
        "var b = [1, \"c\", {d: /e+/}];\n"
        "if (f(b) > 2) b.push(3.5);\n"),
    SEED("script.lua",
        "local function f(a) return #a + 1 end\n"
        "for i = 1, 2 do print(f({i, \"b\"}) .. \"c\") end\n"),
    SEED("query.sql",
        "CREATE TABLE t(a INT, b TEXT);\n"
        "INSERT INTO t VALUES(1, 'c');\n"
        "SELECT a + 1, b FROM t WHERE a > 0 ORDER BY b;\n"),
    SEED("request.http",
        "GET /a?b=c HTTP/1.1\r\n"
        "Host: example.com\r\n"
        "Content-Length: 1\r\n"
        "\r\n"
        "d"),
    SEED("zeros",
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
        "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"),
};
/* clang-format on */

const struct builtin_seed *builtin_seed(size_t index)
{
    return index < COUNT_OF(seeds) ? &seeds[index] : NULL;
}
