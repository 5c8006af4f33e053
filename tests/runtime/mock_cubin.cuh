// Reads from a cubin what the driver needs to know of each kernel before it launches one.
#pragma once
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>

namespace mock {

template <typename T>
T read(const void* address) {
  T value;
  memcpy(&value, address, sizeof value);
  return value;
}

struct Kernel {
  struct Parameter {
    size_t offset, bytes;
  };

  std::string name;
  std::map<int, Parameter> parameters;
  size_t parameterBytes = 0;
  int registers = 1, launchBound = 1024, staticShared = 0;
  int dynamicSharedLimit = 0;
  bool hasRun = false;

  // Each quarter of an SM has 16,384 registers, and gives them to warps 256 at a time.
  int threadsWithRegisters() const { return 16384 / ((registers + 7) / 8 * 256) * 4 * 32; }
};

class Cubin {
 public:
  int arch;
  bool isArchSpecific;  // As sm_90a is.
  bool needsCuda13;
  std::map<std::string, Kernel> kernels;

  static bool isOne(const void* image) {
    return !memcmp(image, ELFMAG, SELFMAG) && read<Elf64_Ehdr>(image).e_machine == EM_CUDA;
  }

  explicit Cubin(const void* image) : image((const char*)image), header(read<Elf64_Ehdr>(image)) {
    // CUDA 12 has the newer format for sm_100 and later only.
    const bool isNewFormat = header.e_ident[EI_ABIVERSION] >= 8;
    arch = header.e_flags >> (isNewFormat ? 8 : 0) & 0xff;
    isArchSpecific = header.e_flags & (isNewFormat ? 0x8 : 0x800);
    needsCuda13 = isNewFormat && arch < 100;
    forEachAttribute(".nv.compat", [&](int code, const char* value) {
      if (code == acceleratorTarget) isArchSpecific = *value;
    });
    std::map<unsigned, int> registers;
    forEachAttribute(".nv.info", [&](int code, const char* value) {
      if (code == registerCount) registers[read<unsigned>(value)] = read<int>(value + 4);
    });
    const Elf64_Shdr symbols = section(".symtab"), names = section(symbols.sh_link);
    for (unsigned n = 0; n < symbols.sh_size / sizeof(Elf64_Sym); ++n) {
      const auto symbol = read<Elf64_Sym>(start(symbols) + n * sizeof(Elf64_Sym));
      if (symbol.st_other & isEntry) addKernel(start(names) + symbol.st_name, registers[n]);
    }
  }

 private:
  // The attributes that `cuobjdump -elf` prints as EIATTR_ and EICOMPAT_ATTR_.
  enum { maxThreads = 0x05, parameterInfo = 0x17, parameterSize = 0x19, registerCount = 0x2f };
  enum { largeParameterInfo = 0x45, acceleratorTarget = 0x09 };
  static constexpr int isEntry = 0x10, reservedShared = 1024;

  const char* image;
  Elf64_Ehdr header;

  const char* start(const Elf64_Shdr& section) const { return image + section.sh_offset; }

  Elf64_Shdr section(unsigned number) const {
    return read<Elf64_Shdr>(image + header.e_shoff + number * sizeof(Elf64_Shdr));
  }

  // An empty one, if there is none of that name.
  Elf64_Shdr section(const std::string& name) const {
    const char* const names = start(section(header.e_shstrndx));
    for (unsigned n = 0; n < header.e_shnum; ++n) {
      if (name == names + section(n).sh_name) return section(n);
    }
    return {};
  }

  // A record is a format, a code, and two bytes: the value, or the size of a value that follows.
  template <typename Visit>
  void forEachAttribute(const std::string& name, Visit visit) const {
    const Elf64_Shdr records = section(name);
    for (const char* at = start(records); at < start(records) + records.sh_size;) {
      const bool isSized = at[0] == 4;
      visit(at[1], at + (isSized ? 4 : 2));
      at += 4 + (isSized ? read<uint16_t>(at + 2) : 0);
    }
  }

  void addKernel(const std::string& name, int registers) {
    Kernel& kernel = kernels[name];
    kernel.name = name;
    kernel.registers = std::max(registers, 1);
    // From sm_90, the section starts with the bytes that the system keeps in every block.
    const int shared = section(".nv.shared." + name).sh_size;
    kernel.staticShared = std::max(shared - (arch >= 90 ? reservedShared : 0), 0);
    kernel.dynamicSharedLimit = 48 * 1024 - kernel.staticShared;
    forEachAttribute(".nv.info." + name, [&](int code, const char* value) {
      if (code == parameterSize) kernel.parameterBytes = read<uint16_t>(value);
      if (code == maxThreads) {
        kernel.launchBound = read<int>(value) * read<int>(value + 4) * read<int>(value + 8);
      }
      if (code == parameterInfo || code == largeParameterInfo) {
        const unsigned last = read<unsigned>(value + 8);
        kernel.parameters[read<uint16_t>(value + 4)] = {
            read<uint16_t>(value + 6), code == parameterInfo ? last >> 18 : last & 0xffff};
      }
    });
  }
};

}  // namespace mock
